"""Conrod on Ray, which `pip install 'conrod[ray]'` brings. `conrod serve` lives here too."""

from conrod.ray._cluster import connect
from conrod.ray._runner import Runner

__all__ = ["Runner", "connect"]
