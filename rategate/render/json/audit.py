"""An audit of the judge as JSON."""

from rategate.measure.judging.audit import Audit
from rategate.render.json.parts import Data
from rategate.stats.agreement import agreement, kappa


def audit_data(audit: Audit) -> Data:
    return {
        "agreement": agreement(audit.labels) if audit.labels else None,
        "kappa": kappa(audit.labels) if audit.labels else None,
        "disagreements": [
            {"says": row.says, "finding": row.finding, "match": row.match, "judge": not row.match, "why": why}
            for row, why in audit.disagreements
        ],
        "rows": len(audit.labels),
        "unanswered": audit.unanswered,
        "sentences": audit.sentences,
        "failed_controls": [{"says": says, "why": why} for says, why in audit.failed_controls.items()],
    }
