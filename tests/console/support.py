"""Ways to use the console's pages, and to read them."""

MARKUP = """<script>alert(1)</script><img src=x>"'&amp;"""
MINUTE_MS = 60_000


def records(page):
    """The table's rows, as texts by column."""
    names = page.locator(".records th").all_text_contents()
    cells = page.locator(".records td").all_text_contents()
    rows = zip(*[iter(cells)] * len(names), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def shown_offsets(page):
    return [int(row["kafka_offset"].split()[0]) for row in records(page)]


def shown_places(page):
    partitions = [int(row.get("kafka_partition", 0)) for row in records(page)]
    return list(zip(partitions, shown_offsets(page), strict=True))


def follow(page, link):
    with page.expect_navigation():
        page.get_by_role("link", name=link, exact=True).first.click()


def submit(page, form, **fields):
    for name, value in fields.items():
        field = page.locator(f"{form} [name={name.replace('_', '-')}]")
        if not field.is_visible():
            page.locator(f"{form} summary").click()
        (field.select_option if name == "only" else field.fill)(value)
    with page.expect_navigation():
        page.locator(f"{form} button").click()


def to_the_end(page, link):
    """The places on this page and on each that the link leads to, by page."""
    pages = [shown_places(page)]
    while page.get_by_role("link", name=link, exact=True).count():
        follow(page, link)
        pages.append(shown_places(page))
    return pages


def notes(page):
    return page.get_by_role("status").inner_text()
