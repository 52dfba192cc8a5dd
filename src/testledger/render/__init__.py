"""Turning views into text, through templates."""

from testledger.render.renderer import Renderer

__all__ = ["Renderer"]
