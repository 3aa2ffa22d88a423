"""Managing documents in Chromium."""

from playwright.sync_api import expect

from cragline import Agent, Document, Principal
from tests.serve.page.visitors import PHONE, click, overflow, signed_in
from tests.serve.serving import problem, serving


def test_documents_are_uploaded_listed_with_their_readers_and_deleted(knowledge, visit, tmp_path):
    (folder := tmp_path / "payroll").mkdir()
    (folder / "pay.md").write_text("Salaries are paid on the 25th.")
    knowledge.ingest(folder, roles=["hr"])
    files = {"gym <b>#1.md": b"# Gym\n\nThe gym opens at six.\n\n{% include hours.md %}\n", "broken.pdf": b"not a PDF"}
    tab = signed_in(visit, Agent(knowledge), Principal(id="lib"), ["documents"], **PHONE)
    rows = tab.locator("#listed li")

    expect(rows.filter(has_text="pay.md")).to_contain_text("Readers: hrThe nearest rule, payroll, is for hr")
    tab.get_by_label("Files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
    )
    tab.get_by_label("Roles that may read them").fill("staff, guests")
    click(tab, "Upload")
    expect(tab.locator("#report")).to_contain_text("1 document added.")
    expect(tab.locator("#report .bad")).to_contain_text("broken.pdf")

    tab.reload()
    tab.get_by_label("Find by name").fill("GYM <")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Readers: guests, staffIt was read without")
    assert overflow(tab) == 0

    click(tab, "Delete gym <b>#1.md")
    click(tab.get_by_role("dialog"), "Delete")
    expect(rows).to_have_count(0)
    assert "gym <b>#1.md" not in [listing.id for listing in knowledge.documents()]


def test_the_source_panel_gets_only_a_document_that_its_caller_may_read(knowledge):
    knowledge.upsert([Document(id="pay", text="Salaries are paid on the 25th.")], roles=["hr"])
    body, clerk = {"doc_id": "pay", "quote": "Salaries", "start": 0}, Principal(id="kim", roles=["hr"])
    with serving(Agent(knowledge)) as server:
        strangers = server.client(Principal(id="bo")), server.client(clerk.replace(tenant="other"))
        clients = server.client(clerk), *strangers, server.client(clerk, ["documents"]), server.client()
        allowed, *denied = (client.post("/page/views/source", json=body) for client in clients)
    assert "the 25th" in allowed.text
    assert [problem(reply)[0] for reply in denied] == [404, 404, 403, 401]
