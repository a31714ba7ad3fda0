"""Write the rate files from the evidence. Every writer of records ends here."""
