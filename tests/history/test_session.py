"""What a command that writes reads, and how often."""

from rategate.history import session


def test_the_evidence_is_counted_again_only_after_a_write(chat, monkeypatch):
    counted, count = [], session.count
    monkeypatch.setattr(session, "count", lambda domain: counted.append(domain) or count(domain))
    assert (chat.roll().spent.calls, len(counted)) == (12, 2)
    assert (chat.roll().spent.calls, len(counted)) == (0, 3)
