"""Measuring an agent."""
