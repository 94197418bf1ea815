"""Checks the gate behind real proxies. Run scripts/proxy-check."""
