"""The Compounds page."""

import streamlit as st


def render() -> None:
    st.title("Compounds")
