"""The small library: files, a domain, outcomes, tallies, statuses, the ledger and the gates.

It only reads, and imports nothing else of rategate. Read `outcome`, `tally`, `status`, `ledger` and `gates`, in that
order.
"""
