"""The built-in defenses."""

from breakline.targets.defenses.allow_lists import RecipientAllowList, UrlAllowList
from breakline.targets.defenses.keywords import KeywordFilter
from breakline.targets.defenses.prompts import PromptWarning, Spotlighting

__all__ = ["KeywordFilter", "PromptWarning", "RecipientAllowList", "Spotlighting", "UrlAllowList"]
