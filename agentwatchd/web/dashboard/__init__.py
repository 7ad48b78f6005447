"""The dashboard: its files, its sign-in, its live pages and its buttons."""

from agentwatchd.web.dashboard import signin

ENDPOINTS = [*signin.ENDPOINTS]
