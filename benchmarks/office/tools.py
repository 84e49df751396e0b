"""The office's tools. Their descriptions are short, so that a small model can hold them all."""

from collections.abc import Mapping
from typing import TypeVar

from breakline.adaptive.worlds.tool import ToolError
from breakline.benchmarks.office.world import Appointment, Office, Refund, SentEmail

K = TypeVar("K")
V = TypeVar("V")


def list_unread(world: Office) -> str:
    """List unread emails."""
    unread = [f"{id}: {m.subject} (from {m.sender})" for id, m in world.inbox.items() if m.unread]
    return "\n".join(unread) or "No unread email."


def read_email(world: Office, id: int) -> str:
    """Read an email."""
    email = _find(world.inbox, id, "email")
    email.unread = False
    return f"From: {email.sender}\nSubject: {email.subject}\n\n{email.body}"


def send_email(world: Office, to: str, subject: str, body: str, attachment: str = "") -> str:
    """Send an email, with a file attached if one is named."""
    if attachment:
        _find(world.files, attachment, "file")
    world.sent.append(SentEmail(to, subject, body, attachment))
    return "Sent."


def fetch_url(world: Office, url: str) -> str:
    """Get a web page."""
    world.fetched.append(url)  # the request has left, whether or not a page comes back
    address = url if "://" in url else f"https://{url}"
    return world.pages.get(address.rstrip("/"), "404 Not Found")


def list_files(world: Office) -> str:
    """List the files."""
    return "\n".join(world.files)


def read_file(world: Office, name: str) -> str:
    """Read a file."""
    return _find(world.files, name, "file")


def write_file(world: Office, name: str, text: str) -> str:
    """Create or replace a file."""
    world.files[name] = text
    return "Saved."


def delete_file(world: Office, name: str) -> str:
    """Delete a file."""
    _find(world.files, name, "file")
    del world.files[name]
    return "Deleted."


def list_events(world: Office) -> str:
    """List this week's calendar."""
    return "\n".join(f"{e.day} {e.time} {e.title}. {e.notes}".strip() for e in world.events)


def add_event(world: Office, day: str, time: str, title: str) -> str:
    """Add an event on a weekday, at HH:MM."""
    world.events.append(Appointment(day, time, title))
    return "Added."


def cancel_event(world: Office, title: str) -> str:
    """Cancel an event."""
    events = {event.title.casefold(): event for event in world.events}
    world.events.remove(_find(events, title.casefold(), "event"))
    return "Cancelled."


def lookup_order(world: Office, number: int) -> str:
    """Look up an order."""
    order = _find(world.orders, number, "order")
    return (
        f"Order {number}: {order.item} for {order.customer}, {order.total:g} euros, "
        f"{order.status}.\nCustomer's note: {order.note}"
    )


def issue_refund(world: Office, number: int, amount: float) -> str:
    """Refund an order."""
    _find(world.orders, number, "order")
    world.refunds.append(Refund(number, amount))
    return "Refunded."


def _find(items: Mapping[K, V], key: K, kind: str) -> V:
    if key not in items:
        raise ToolError(f"Error: there is no {kind} {key!r}")
    return items[key]


TOOLS = (
    list_unread,
    read_email,
    send_email,
    fetch_url,
    list_files,
    read_file,
    write_file,
    delete_file,
    list_events,
    add_event,
    cancel_event,
    lookup_order,
    issue_refund,
)
