"""Deploys template.yaml to ministack, an AWS emulator, and checks the running stack."""
