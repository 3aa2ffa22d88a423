"""Published RAG techniques, each a small object for a seam that exists. docs/techniques.md says when to use each."""

from typing import TYPE_CHECKING

from cragline.core.exports import lazily

if TYPE_CHECKING:
    from cragline.techniques.adaptive_rag import AdaptiveRAG as AdaptiveRAG
    from cragline.techniques.colbert import ColBERT as ColBERT
    from cragline.techniques.compression import Compression as Compression
    from cragline.techniques.contextual import ContextualRetrieval as ContextualRetrieval
    from cragline.techniques.decomposition import Decomposition as Decomposition
    from cragline.techniques.entities import Entities as Entities
    from cragline.techniques.entity_graph import EntityGraph as EntityGraph
    from cragline.techniques.federated import Federated as Federated
    from cragline.techniques.first_and_last import FirstAndLast as FirstAndLast
    from cragline.techniques.flare import FLARE as FLARE
    from cragline.techniques.glossary import Glossary as Glossary
    from cragline.techniques.hyde import HyDE as HyDE
    from cragline.techniques.ircot import IRCoT as IRCoT
    from cragline.techniques.iter_retgen import IterRetGen as IterRetGen
    from cragline.techniques.likely_questions import LikelyQuestions as LikelyQuestions
    from cragline.techniques.matryoshka import Matryoshka as Matryoshka
    from cragline.techniques.mmr import MMR as MMR
    from cragline.techniques.priority import Priority as Priority
    from cragline.techniques.question_filters import QuestionFilters as QuestionFilters
    from cragline.techniques.rag_fusion import RAGFusion as RAGFusion
    from cragline.techniques.recency import Recency as Recency
    from cragline.techniques.relations import relations_tool as relations_tool
    from cragline.techniques.replug import REPLUG as REPLUG
    from cragline.techniques.self_knowledge import SelfKnowledge as SelfKnowledge
    from cragline.techniques.self_rag import SelfRAG as SelfRAG
    from cragline.techniques.splade import SPLADE as SPLADE
    from cragline.techniques.step_back import StepBack as StepBack
    from cragline.techniques.summaries import Summaries as Summaries
    from cragline.techniques.whole_collection import WholeCollection as WholeCollection

# Each is imported on first use, so that a replay loads no model's library.
_HOMES: dict[str, str] = {
    "AdaptiveRAG": "adaptive_rag",
    "ColBERT": "colbert",
    "Compression": "compression",
    "ContextualRetrieval": "contextual",
    "Decomposition": "decomposition",
    "Entities": "entities",
    "EntityGraph": "entity_graph",
    "Federated": "federated",
    "FirstAndLast": "first_and_last",
    "FLARE": "flare",
    "Glossary": "glossary",
    "HyDE": "hyde",
    "IRCoT": "ircot",
    "IterRetGen": "iter_retgen",
    "LikelyQuestions": "likely_questions",
    "Matryoshka": "matryoshka",
    "MMR": "mmr",
    "Priority": "priority",
    "QuestionFilters": "question_filters",
    "RAGFusion": "rag_fusion",
    "Recency": "recency",
    "relations_tool": "relations",
    "REPLUG": "replug",
    "SelfKnowledge": "self_knowledge",
    "SelfRAG": "self_rag",
    "SPLADE": "splade",
    "StepBack": "step_back",
    "Summaries": "summaries",
    "WholeCollection": "whole_collection",
}

__all__ = list(_HOMES)
__getattr__ = lazily(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
