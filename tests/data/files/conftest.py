import pytest

from leastwise.data.files import chunks, columnar, text


@pytest.fixture
def tiny_pieces(monkeypatch):
    """Cut even a small file into many parts, and keep none of them in memory."""
    monkeypatch.setattr(text, "PIECE_BYTES", 300)
    monkeypatch.setattr(text, "TAIL_BYTES", 60)
    monkeypatch.setattr(chunks, "MEMORY_BUDGET", 0)
    monkeypatch.setattr(columnar, "PART_VALUES", 1)
