"""The steps that a user takes in the dashboard."""

from playwright.sync_api import expect


def field(page, label):
    return page.get_by_label(label, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def expect_text(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def paste_spec(page, text):
    press(page, "Paste a spec")
    field(page, "JSON or YAML").fill(text)
    press(page, "Fill in the form")
    # Playwright would type into a field behind the dialog, and the text would be lost.
    expect(page.get_by_role("dialog")).to_have_count(0)
