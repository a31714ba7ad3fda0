"""From a roll to its outcome, a tally, a status and the ledger."""
