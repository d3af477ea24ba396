"""The script that Streamlit runs for every page."""

from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st

from oddwell_dashboard import shell

ASSETS = Path(__file__).with_name("assets")
PAGES = {
    "runs": ("views.runs", "play_circle"),
    "plates": ("views.plates", "grid_on"),
    "phenotypes": ("views.phenotypes", "bar_chart"),
    "compounds": ("views.compounds", "science"),
    "review": ("review.page", "rate_review"),
    "models": ("views.models", "model_training"),
}


def show(path: str) -> None:
    """Draw one page with its sidebar. Tests and benchmarks call this, which needs no browser."""
    with shell.explained():
        shell.sidebar()
        shell.show_announcement()
        import_module(f"oddwell_dashboard.{PAGES[path][0]}").render()


def main() -> None:
    # This comes first, or the browser would ask Google for the page's own icon.
    st.set_page_config(page_icon=ASSETS / "icon.svg", layout="wide", initial_sidebar_state=230)
    pages = [
        st.Page(partial(show, path), title=path.title(), icon=f":material/{icon}:", url_path=path)
        for path, (_, icon) in PAGES.items()
    ]
    # The default page has no address of its own, and links to Runs need one.
    home = st.Page(lambda: st.switch_page(pages[0]), title="Home", visibility="hidden")
    chosen = st.navigation([home, *pages])
    st.set_page_config(page_title=f"{chosen.title} · Oddwell")
    st.logo(ASSETS / "logo.svg", icon_image=ASSETS / "icon.svg", size="large")
    st.html(ASSETS / "style.css")
    shell.keep_name_in_browser()
    chosen.run()


if __name__ == "__main__":
    main()
