"""Shares, counts, money and time as every message gives them."""


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return "n/a"
    if round(share, 9) in (0, 1):
        return f"{abs(share):.0%}"
    if share < 0.0001:
        return "<0.01%"
    if share > 0.9999:
        return ">99.99%"
    return f"{share:.1%}" if 0.01 <= share <= 0.999 else f"{share:.2%}"


def count(number: int, noun: str) -> str:
    """`1 query`, `1,200 queries`."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def dollars(cost: float) -> str:
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    hours, minutes = divmod(int(seconds) // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {int(seconds) % 60} s"
