"""The small library: files, a domain, outcomes, tallies, statuses, the ledger and the gates. It only reads."""
