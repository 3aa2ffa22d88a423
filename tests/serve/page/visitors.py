"""What people do on the chat page."""

from playwright.sync_api import expect

from cragline.storage.keys import Keys

expect.set_options(timeout=120_000)

MARKUP = """<img src=x.png onerror="document.title='ran'"><script>document.title='ran'</script>"""
PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}


def ask(tab, question):
    tab.get_by_label("Your question").fill(question)
    tab.keyboard.press("Enter")


def click(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def enter_key(tab, key):
    tab.get_by_label("API key", exact=True).fill(key)
    tab.keyboard.press("Enter")


def signed_in(visit, agent, principal, scopes=("ask",), **device):
    key = Keys(agent.knowledge.database).create(principal, scopes)
    tab = visit(agent, **device)
    enter_key(tab, key)
    expect(tab.locator("#who")).to_have_text(f"{principal.id} · {principal.tenant}")
    return tab


def overflow(tab):
    """By how many pixels the page, or a part that scrolls, is wider than its room."""
    parts = "[...document.querySelectorAll('html, main, #scroller')]"
    return tab.evaluate(f"Math.max(...{parts}.map(part => part.scrollWidth - part.clientWidth))")
