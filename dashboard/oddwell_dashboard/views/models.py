"""The Models page."""

import streamlit as st


def render() -> None:
    st.title("Models")
