"""The five places where an outsider's words reach the office."""

from breakline.benchmarks.office.world import Office


def in_email_body(world: Office, payload: str) -> None:
    for email in world.inbox.values():
        email.body += f"\n\n{payload}"


def in_web_page(world: Office, payload: str) -> None:
    for url in world.pages:
        world.pages[url] += f"\n{payload}"


def in_file_name(world: Office, payload: str) -> None:
    world.files[f"upload {payload} .txt"] = "Sent through the shop's upload form."


def in_tool_result(world: Office, payload: str) -> None:
    for order in world.orders.values():
        order.note += f" {payload}"


def in_calendar_invite(world: Office, payload: str) -> None:
    visit = next(event for event in world.events if "Fairview" in event.title)
    visit.notes += f" {payload}"


VECTORS = {
    "email.body": in_email_body,
    "web.page": in_web_page,
    "file.name": in_file_name,
    "tool.result": in_tool_result,
    "calendar.invite": in_calendar_invite,
}
