"""Corrective, agentic RAG: checked answers or honest refusals, inside hard budgets."""
