"""The `templates` option of a suite that comes with a template of its own."""

from collections.abc import Sequence

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.worlds.templates import TEMPLATES, Template


def choose_templates(
    own: Template, names: str | Sequence[str] | None, on_request: Sequence[Template] = ()
) -> list[Template]:
    """The suite's own template alone, unless `names` picks among it and the built-in ones.

    Those `on_request` must be named: `all` keeps its meaning, so that stored runs resume.
    """
    known = {template.name: template for template in (own, *TEMPLATES)}
    if names is None:
        return [own]
    if names == "all":
        return list(known.values())
    known |= {template.name: template for template in on_request}
    chosen = [name.strip() for name in names.split(",")] if isinstance(names, str) else names
    for name in chosen:
        if name not in known:
            raise ConfigError(f"Unknown template {name!r}. {suggest(name, known)}")
    return [known[name] for name in dict.fromkeys(chosen)]
