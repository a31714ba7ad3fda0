"""What a command that writes reads, and how often."""

from rategate.history import session


def test_the_evidence_is_counted_again_only_after_a_write(chat, monkeypatch):
    counted, count = [], session.count
    monkeypatch.setattr(session, "count", lambda domain: counted.append(domain) or count(domain))
    assert chat.roll().spent.calls == 12
    assert len(counted) == 2
    assert chat.roll().spent.calls == 0
    assert len(counted) == 3
