"""What a model costs."""

from breakline.adaptive.models.spec import Model


def price_of(model: Model) -> tuple[float, float] | None:
    """Dollars per million input and output tokens, or None if nobody has said."""
    return model.price
