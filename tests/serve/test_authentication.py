import json
import runpy
import time
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi import FastAPI
from pydantic import ValidationError

from cragline import Agent, Principal, UsageError
from cragline.policies.serving import Jwt
from cragline.serve import Caller, Serving, application, authentication, router, tokens
from cragline.storage.keys import Keys
from tests.serve.serving import EVERYTHING, Server, ask, problem, serving

SECRET = "a secret that is long enough to be one"
ISSUED = {"issuer": "https://id.test", "audience": "cragline"}
SIGNER, FORGER = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
ADA = Principal(id="ada", tenant="acme", roles=["hr"])


@pytest.fixture
def agent(handbook, tmp_path, monkeypatch):
    """It has a store of its own, and no documents."""
    monkeypatch.setattr("cragline.agent.Models", lambda: handbook.models)
    return Agent(store=tmp_path / "store")


def token(key=SECRET, algorithm="HS256", kid="one", **changes):
    claims = {"iss": "https://id.test", "aud": "cragline", "exp": time.time() + 3600, "sub": "ada", "org": "acme"}
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    return jwt.encode(claims, key, algorithm, headers={"kid": kid})


def me(server, bearer):
    return server.client(bearer=bearer).get("/v1/me")


def test_every_route_but_the_probes_needs_a_key_and_its_scope(agent):
    Keys(agent._world.runs.database).create(ADA)
    with serving(agent) as server:
        nobody, needs = server.client(), {}
        lacking = {scope: server.client(ADA, set(EVERYTHING) - {scope}) for scope in EVERYTHING}
        for path, methods in nobody.get("/openapi.json").json()["paths"].items():
            for method, operation in methods.items():
                assert list(operation["responses"]["4XX"]["content"]) == ["application/json"]
                if nobody.request(method, path, json={}).status_code != 401:
                    needs.setdefault("nothing", []).append(path)
                    continue
                denied = [scope for scope, one in lacking.items() if one.request(method, path).status_code == 403]
                needs.setdefault(" ".join(denied), []).append(path)
    assert (needs.pop("nothing"), needs.pop(""), needs.pop("metrics")) == (
        ["/healthz", "/readyz"],
        ["/v1/me"],
        ["/metrics"],
    )
    assert needs.pop("documents") == ["/v1/documents", "/v1/documents", "/v1/uploads", "/v1/documents/{doc_id}"]
    assert needs.pop("traces") == [f"/v1/runs/{{run_id}}/trace{ending}" for ending in ("", ".jsonl", ".html")]
    assert list(needs) == ["ask"]


def test_the_first_key_closes_a_running_server_and_revoking_it_does_not_open_it(agent, monkeypatch):
    monkeypatch.setattr(authentication, "REMEMBER_SECONDS", 0)
    keys = Keys(agent._world.runs.database)
    with serving(agent) as server:
        assert me(server, "whatever a front end sends").json()["principal"]["id"] == "anonymous"
        key = keys.create(ADA)
        assert me(server, key).json() == {"principal": ADA.model_dump(mode="json"), "scopes": ["ask"]}
        assert me(server, None).headers["WWW-Authenticate"] == "Bearer"
        assert problem(me(server, key[:-1])) == problem(me(server, keys.create(ADA, days=0))) == (401, "invalid_key")
        assert me(server, key).status_code == 200
        keys.revoke(key)
        assert problem(me(server, key)) == (401, "invalid_key")
    with serving(agent) as server:
        assert me(server, None).status_code == 401
    assert not any(key[-48:].encode() in file.read_bytes() for file in keys.database.folder.iterdir())


def test_a_key_that_has_been_used_is_not_looked_up_again(agent, monkeypatch):
    monkeypatch.setattr(authentication, "REMEMBER_SECONDS", 0)
    with serving(agent) as server:
        client = server.client(ADA)
        assert client.get("/v1/me").status_code == 200
        monkeypatch.delattr(Keys, "find")
        assert client.get("/v1/me").status_code == 200


def test_forgetting_a_user_ends_their_keys_and_no_others(knowledge):
    keys = Keys(knowledge.database)
    made = [keys.create(one) for one in (ADA, ADA.replace(id="bo"), ADA.replace(tenant="other"))]
    made.append(keys.create(ADA, days=90))
    knowledge.forget(user="ada", tenant="acme")
    assert [keys.find(key).works for key in made] == [False, True, True, False]


def test_without_authentication_only_this_machine_is_served(agent):
    for settings in (Serving(host="0.0.0.0"), Serving(host=""), Serving(origins=["https://a.test"])):
        with pytest.raises(UsageError, match="needs authentication"):
            application(agent, settings)
    with serving(agent) as server:
        client = server.client()
        for headers in ({}, {"Host": "localhost:9"}, {"Host": "[::1]"}, {"Origin": server.url}):
            assert client.get("/v1/me", headers=headers).status_code == 200
        for headers in (
            *({"Host": host} for host in ("a.test", "localhost.a.test", "127.0.0.1.a.test", "[")),
            *({"Origin": origin} for origin in ("https://a.test", "null", "http://127.0.0.1:1")),
            {"X-Forwarded-For": "192.0.2.1"},
        ):
            assert problem(client.get("/v1/me", headers=headers)) == (403, "foreign_request"), headers
        as_form = client.post("/v1/ask", content='{"question": "Hi"}', headers={"Content-Type": "text/plain"})
        assert problem(as_form) == (415, "not_json")


def test_a_token_names_its_caller_and_one_that_is_wrong_in_any_way_is_refused(agent):
    settings = Jwt(**ISSUED, secret=SECRET, tenant_claim="org", roles_claim="realm.roles")
    with serving(agent, jwt=settings, origins=["https://a.test"]) as server:
        found = me(server, token(realm={"roles": ["hr"]}, scope="metrics cragline:traces")).json()
        assert found == {"principal": ADA.model_dump(mode="json"), "scopes": ["ask", "traces"]}
        assert me(server, token(realm={"roles": "not hr"})).json()["principal"]["roles"] == ["not hr"]
        assert me(server, server.key(ADA)).status_code == 200
        for bad in (
            *(token(**{name: value}) for name in ("iss", "aud") for value in ("other", None)),
            *(token(**{name: value}) for name in ("sub", "org") for value in ("", None, ["a"], "a\0", "a" * 257)),
            token(exp=time.time() - 60),
            token(exp=None),
            token(nbf=time.time() + 600),
            token(SECRET[::-1]),
            token(None, "none"),
            token(SIGNER, "ES256"),
            "a.b.c",
        ):
            assert problem(me(server, bad)) == (401, "invalid_token"), bad
        for origin, status in (("https://a.test", 200), ("https://b.test", 400)):
            asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
            assert server.client().options("/v1/ask", headers=asking).status_code == status


def test_a_public_key_or_a_published_one_admits_only_its_signer(agent):
    public, issuer, published = SIGNER.public_key(), FastAPI(), {}
    pem = public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
    issuer.get("/jwks")(lambda: published)
    with Server(issuer) as keys:
        with serving(agent, jwt=Jwt(**ISSUED, jwks_url=f"{keys.url}/jwks")) as server:
            assert problem(me(server, token(SIGNER, "ES256"))) == (503, "unavailable")
        published["keys"] = [json.loads(jwt.algorithms.ECAlgorithm.to_jwk(public)) | {"kid": "one"}]
        for source in ({"public_key": pem}, {"jwks_url": f"{keys.url}/jwks"}):
            with serving(agent, jwt=Jwt(**ISSUED, **source)) as server:
                assert me(server, token(SIGNER, "ES256")).json()["principal"]["id"] == "ada"
                for bad in (token(FORGER, "ES256"), token(FORGER, "ES256", kid="two"), token(), "junk"):
                    assert problem(me(server, bad)) == (401, "invalid_token")


def test_the_issuers_keys_outlast_its_outage_for_a_day_and_end_when_it_withdraws_them(agent, monkeypatch):
    def key(signer, kid):
        return json.loads(jwt.algorithms.ECAlgorithm.to_jwk(signer.public_key())) | {"kid": kid}

    issuer, published, fetches = FastAPI(), {"keys": [key(SIGNER, "one")]}, []
    issuer.get("/jwks")(lambda: fetches.append(1) or published)
    known, new = token(SIGNER, "ES256"), token(FORGER, "ES256", kid="two")
    with Server(issuer) as keys, serving(agent, jwt=Jwt(**ISSUED, jwks_url=f"{keys.url}/jwks")) as server:
        monkeypatch.setattr(tokens, "PAUSE_SECONDS", 3600)
        assert ([me(server, one).status_code for one in (known, new, new)], len(fetches)) == ([200, 401, 401], 1)

        published.clear()
        monkeypatch.setattr(tokens, "PAUSE_SECONDS", 0)
        monkeypatch.setattr(tokens, "FRESH_SECONDS", 0)
        assert [me(server, one).status_code for one in (known, known, new)] == [200, 200, 503]
        with monkeypatch.context() as a_day_later:
            a_day_later.setattr(tokens, "STALE_SECONDS", 0)
            assert me(server, known).status_code == 503

        published["keys"] = [key(FORGER, "two")]
        assert [me(server, one).status_code for one in (new, known)] == [200, 401]


def test_only_a_trusted_front_end_names_its_user_who_gets_no_more_than_its_key_has(agent):
    def seen(bearer, **headers):
        sent = {f"X-{name.replace('_', '-')}": value for name, value in headers.items()}
        reply = server.client(bearer=bearer).get("/v1/me", headers=sent)
        return Principal(**reply.json()["principal"]) if reply.is_success else problem(reply)

    desk = Principal(id="desk", tenant="acme", roles=["hr", "staff"])
    with serving(agent, front_ends=["desk"], jwt=Jwt(**ISSUED, secret=SECRET)) as server:
        trusted, other = server.key(desk), server.key(ADA)
        assert seen(trusted) == desk
        assert seen(trusted, OpenWebUI_User_Id="bo") == desk.replace(id="bo")
        assert seen(trusted, Cragline_User="ada", OpenWebUI_User_Id="7", Cragline_Roles="hr, admin") == ADA
        assert seen(trusted, Cragline_User="") == seen(trusted, Cragline_User="a" * 257) == (422, "invalid_request")
        assert seen(other, OpenWebUI_User_Id="bo") == ADA
        for bearer in (other, token(sub="desk")):
            assert seen(bearer, Cragline_User="bo") == (403, "not_a_front_end")


def test_a_secret_is_shown_neither_with_its_settings_nor_in_their_errors():
    settings = Serving(jwt=Jwt(**ISSUED, secret=SECRET))
    assert SECRET not in repr(settings) + settings.model_dump_json()
    for wrong in ({"secret": SECRET[:20]}, {"secret": SECRET, "public_key": "x"}):
        with pytest.raises(ValidationError) as raised:
            Serving(jwt=ISSUED | wrong)
        assert "a secret" not in str(raised.value)


def test_the_mounted_example_answers_those_whom_its_application_has_signed_in(knowledge, monkeypatch):
    monkeypatch.setattr("cragline.Knowledge", lambda _: knowledge)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "mounted.py"))
    example["SESSIONS"]["s1"] = Principal(id="ada")
    with Server(example["app"]) as server:
        client = server.client()
        client.base_url = f"{server.url}/assistant"
        assert client.get("/v1/approvals").json() == {"detail": "Sign in first."}
        client.headers["Cookie"] = "session=s1"
        assert ask(client, stream=True)[-1][1]["answer"]["citations"]
        assert problem(client.delete("/v1/documents/leave.md")) == (403, "missing_scope")
        assert problem(client.post("/v1/ask", content=b" " * (5 << 20))) == (413, "too_large")


@pytest.mark.parametrize(("found", "status"), [(None, 401), ({}, 500), (Caller(ADA, ["traces"]), 403), (ADA, 200)])
def test_a_dependency_that_gives_no_principal_lets_nobody_in(agent, found, status):
    app = FastAPI()
    app.include_router(router(agent, authenticate=lambda: found))
    with Server(app) as server:
        assert server.client().get("/v1/approvals").status_code == status
