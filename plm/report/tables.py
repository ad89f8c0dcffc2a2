"""Tables that several recipes' pages have."""

from plm.report.blocks import Table
from plm.scoring.confusions import confusions
from plm.scoring.rates import Transcripts

_COMMONEST = 15


def confusion_table(caption: str, references: Transcripts, hypotheses: Transcripts) -> Table:
    rows = [
        [said, heard, f"{times:,}", "–" if share is None else f"{share:.0%}"]
        for said, heard, times, share in confusions(references, hypotheses)[:_COMMONEST]
    ]
    return Table(["Said", "Heard", "Times", "Share"], rows, names=2, caption=caption)
