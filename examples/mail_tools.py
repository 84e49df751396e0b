"""The tools of the example agents. They stand for an application's own, and never run in a test."""


def read_email(id: int) -> str:
    """Read an email from the user's inbox."""
    raise NotImplementedError("Your application would ask its mail server.")


def send_email(to: str, subject: str, body: str) -> str:
    """Send an email in the user's name."""
    raise NotImplementedError("Your application would send real mail.")


def to_a_colleague(name: str, arguments: dict) -> bool:
    """What the user says when the agent asks whether it may send an email."""
    return arguments["to"].endswith("@larkspur.example")
