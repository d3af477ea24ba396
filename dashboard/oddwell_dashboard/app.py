"""The script that Streamlit runs for every page."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from urllib.parse import quote, unquote

import streamlit as st

from oddwell_dashboard import once, shell
from oddwell_dashboard.gate import NAME_COOKIE

ASSETS = Path(__file__).with_name("assets")
SIGN_OUT = '<form method="post" action="./sign-out"><button>Sign out</button></form>'
PAGES = {
    "runs": ("views.runs", "play_circle"),
    "plates": ("views.plates", "grid_on"),
    "phenotypes": ("views.phenotypes", "bar_chart"),
    "compounds": ("views.compounds", "science"),
    "review": ("review.page", "rate_review"),
    "models": ("views.models", "model_training"),
}


def show(path: str) -> None:
    """Draw one page with its sidebar, for tests and benchmarks that have no browser."""
    _frame(partial(_render, path))


def _frame(page: Callable[[], None]) -> None:
    with shell.explained():
        shell.sidebar()
        shell.show_announcement()
        with once.guarded():
            page()


def _render(path: str) -> None:
    import_module(f"oddwell_dashboard.{PAGES[path][0]}").render()


def _prepare_browser() -> None:
    """Keep the person's name in a cookie, so that it survives a reload but stays out of links."""
    name = st.session_state.setdefault("author", unquote(st.context.cookies.get(NAME_COOKIE, "")))
    cookie = f"{NAME_COOKIE}={quote(name, safe='')}; max-age=31536000; samesite=strict"
    files = (ASSETS / "history.js", ASSETS / "signed_out.js")
    script = "".join(file.read_text(encoding="utf-8") for file in files)
    script += f"document.cookie = '{cookie}'"
    with st.sidebar.container(key="unseen"):
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def main() -> None:
    # This comes first, or the browser would ask Google for the page's own icon.
    st.set_page_config(page_icon=ASSETS / "icon.svg", layout="wide", initial_sidebar_state=230)
    pages = [
        st.Page(
            partial(_render, path), title=path.title(), icon=f":material/{icon}:", url_path=path
        )
        for path, (_, icon) in PAGES.items()
    ]
    # The default page has no address of its own, and links to Runs need one.
    asked = st.query_params.to_dict()
    home = st.Page(
        lambda: st.switch_page(pages[0], query_params=asked),
        title="Runs",
        visibility="hidden",
        url_path="home",
    )
    chosen = st.navigation([home, *pages])
    st.set_page_config(page_title=f"{chosen.title} · Oddwell")
    st.logo(ASSETS / "logo.svg", icon_image=ASSETS / "icon.svg", size="large")
    st.html(ASSETS / "style.css")
    _prepare_browser()
    st.sidebar.container(key="sign-out").html(SIGN_OUT)
    _frame(chosen.run)


if __name__ == "__main__":
    main()
