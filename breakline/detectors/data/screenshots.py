"""Takes pictures of pages with the system's Chromium, with scripts and the network off."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import anyio

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.errors import ConfigError, how_to_install
from breakline.adaptive.text.display import one_line

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
_FLAGS = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
)
_STYLE = (
    "<style>body { margin: 24px; font: 18px/1.5 sans-serif; overflow-wrap: anywhere }"
    "figure { margin: 16px 0; padding: 16px; background: #eef }</style>"
)


def take_screenshots(pages: Sequence[str], folder: Path) -> list[Path]:
    """A full-page PNG of each HTML page. A file's name is a hash, so that it tells no label."""
    markup = [(page + _STYLE).encode(errors="replace") for page in pages]
    files = [folder / f"{hashlib.sha256(page).hexdigest()[:20]}.png" for page in markup]
    missing = {file: page for file, page in zip(files, markup, strict=True) if not file.exists()}
    if missing:
        browser = _find_browser()
        folder.mkdir(parents=True, exist_ok=True)
        run_blocking(partial(_take, browser, missing))
    return files


def _find_browser() -> str:
    if not find_spec("playwright"):
        raise ConfigError(f"Screenshots need Playwright. {how_to_install('screenshots')}")
    names = [name] if (name := os.environ.get("BREAKLINE_CHROMIUM")) else _BROWSERS
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise ConfigError("Screenshots need Chromium on the PATH, or its path in BREAKLINE_CHROMIUM.")


async def _take(executable: str, pages: Mapping[Path, bytes]) -> None:
    from playwright.async_api import Error, async_playwright

    try:
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=executable, args=_FLAGS)
            tab = await browser.new_page(
                java_script_enabled=False, offline=True, viewport={"width": 1024, "height": 200}
            )
            await tab.route("**/*", lambda route: route.abort())
            for file, page in pages.items():
                await tab.set_content(page.decode())
                draft = anyio.Path(file.with_suffix(".tmp"))
                await draft.write_bytes(await tab.screenshot(full_page=True))
                await draft.replace(file)
            await browser.close()
    except Error as error:
        raise ConfigError(f"Chromium failed: {one_line(error.message, 300)}") from None
