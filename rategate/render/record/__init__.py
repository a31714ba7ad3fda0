"""The parts of the verification record, as HTML."""
