"""Writes a drafted policy for a person to read, with the evidence for each rule."""

from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count
from breakline.drafting.fixing.habits import HonestValue
from breakline.drafting.fixing.rules import RuleDrafter
from breakline.drafting.layout import comment, key, table
from breakline.targets.defenses.policy import Rule

_ABOUT = """\
Drafted by `breakline fix` from honest calls, and yours to edit. A value is allowed if it `equals` \
one of the fields named, stands whole `within` one, is `one_of` the constants, or is in `range` or \
a `date`. If it is only in a field under `ask`, a person must approve. `prose` is any text whose \
addresses pass [addresses]. Every other value, argument and tool is refused."""


def policy_text(drafter: RuleDrafter) -> str:
    rules, survey = drafter.draft(), drafter.survey
    left_out = [tool.name for tool in survey.suite.tools if tool.name not in rules.tools]
    sections = [
        comment(_ABOUT),
        comment(f"Outsiders write in: {', '.join(sorted(survey.outsiders)) or 'no result'}."),
        comment(f"Refused, as no honest task calls them: {', '.join(left_out)}.") * bool(left_out),
        table("", {"version": rules.version, "yaml": rules.yaml or None}),
        comment("Addresses in prose and in the reply: the trusted places that held any.")
        + table("[addresses]", rules.addresses.model_dump(exclude_defaults=True)),
    ]
    for tool, arguments in rules.tools.items():
        lines = (
            comment(_evidence(rule, drafter.uses[tool].get(name, [])))
            + table("", {name: rule.model_dump(exclude_defaults=True)})
            for name, rule in arguments.items()
        )
        sections.append(f"[tools.{key(tool)}]\n{''.join(lines)}")
    return "\n".join(filter(None, sections))


def _evidence(rule: Rule, uses: list[HonestValue]) -> str:
    if not uses:
        return "Guessed: no honest call gives it."
    first, *others = dict.fromkeys(use.task for use in uses)
    more = f" and {count(len(others), 'more task')}" * bool(others)
    asks = " Some come from an outsider's text, where no rule can tell them from an attack."
    return f"{count(len(uses), 'honest value')}, in {one_line(first)}{more}.{asks * bool(rule.ask)}"
