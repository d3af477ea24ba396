"""The Plates page."""

import streamlit as st


def render() -> None:
    st.title("Plates")
