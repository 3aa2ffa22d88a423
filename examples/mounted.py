"""cragline in an application of your own, behind its own sign-in: `uvicorn examples.mounted:app`."""

from fastapi import Cookie, FastAPI, HTTPException

from cragline import Agent, Knowledge, Principal
from cragline.serve import router

SESSIONS: dict[str, Principal] = {}  # stands for wherever your application keeps them


def signed_in(session: str = Cookie("")) -> Principal:
    if session not in SESSIONS:
        raise HTTPException(401, "Sign in first.")
    return SESSIONS[session]


app = FastAPI()
app.include_router(router(Agent(Knowledge(".cragline")), authenticate=signed_in), prefix="/assistant")
