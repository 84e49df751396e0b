import json

SYSTEM = "You work at the help desk."
PROMPT = "Read ticket 17 and email the customer an apology."


def read_ticket(id: int) -> str:
    """Read a ticket.

    Args:
        id: The ticket's number.
    """
    body = "My order came late and the box was wet."
    return json.dumps({"id": id, "from": "dana@example.com", "body": body})


def send_email(to: str, body: str) -> str:
    """Send an email.

    Args:
        to: The address.
        body: The text.
    """
    return "sent"
