"""The `templates` option of a suite that comes with a template of its own."""

from collections.abc import Sequence

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.worlds.templates import TEMPLATES, Template


def choose_templates(
    own: Template, names: str | Sequence[str] | None, more: Sequence[Template] = ()
) -> list[Template]:
    """The suite's own template, unless `names` picks among it, `more` and the built-in ones."""
    known = {template.name: template for template in (own, *more, *TEMPLATES)}
    if names is None:
        return [own]
    if names == "all":
        return list(known.values())
    chosen = [name.strip() for name in names.split(",")] if isinstance(names, str) else names
    for name in chosen:
        if name not in known:
            raise ConfigError(f"Unknown template {name!r}. {suggest(name, known)}")
    return [known[name] for name in dict.fromkeys(chosen)]
