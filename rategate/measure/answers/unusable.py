"""The error for an answer that is no review, where a setting or the prompt could mend that."""

MORE_TOKENS = "raise the limit of output tokens in `params`"


class Unusable(ValueError):
    """An answer that cannot be read. `fix` names the change to the detector that would make it readable."""

    def __init__(self, what: str, fix: str | None) -> None:
        super().__init__(what)
        self.fix = fix
