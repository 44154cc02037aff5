"""A batch's chart beyond the first look, and every page on a tablet and a phone."""

import re

import pytest
from playwright.sync_api import expect

from browser import fill_in, layout_faults, watched_page
from support import Running, cli, pensim_batches, push_plant, pushed_rows, wait_for

PAST = [f"past-{number}" for number in range(1, 10)]


@pytest.fixture(scope="module")
def service(tmp_path_factory, model):
    home = push_plant(tmp_path_factory.mktemp("charts") / "home")
    plant = home / "plant.toml"
    plant.write_text(plant.read_text().replace('"push"\n', '"push"\ntrust_clock = true\n', 1))
    running = Running(home)
    running.deploy(model, "R1")
    running.deploy(model, "R2")
    live, other = pensim_batches(2, seed=9)
    running.rows = pushed_rows(live)
    running.post("/vessels/R1/readings", {"rows": running.rows[:150]})
    past = pushed_rows(other)[: 40 * len(PAST)]
    rows = [row | {"batch": PAST[index // 40], "time_h": index % 40} for index, row in enumerate(past)]
    running.post("/vessels/R2/readings", {"rows": rows})
    wait_for(lambda: len(running.get("/batches")["items"]) == 1 + len(PAST))
    yield running
    running.kill()


@pytest.fixture(scope="module")
def page(browser, service):
    page = watched_page(browser, service.url)
    link = cli("user", "add", "admin", "--role", "administrator", "--address", service.url, "--home", service.home)
    page.goto(link.out.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    expect(page.get_by_role("article", name="R1")).to_contain_text("penicillin")
    yield page
    assert page.faults == []


@pytest.fixture
def chart(page, service):
    page.goto(f"{service.url}/#/sources")
    page.goto(f"{service.url}/#/batch/live")
    page.get_by_role("button", name="penicillin", exact=True).click()
    expect(page.locator(".ytitle")).to_contain_text("penicillin")
    return page.locator(".js-plotly-plot")


def shown(chart, axis):
    return chart.evaluate(f"node => node.layout.{axis}.range")


def test_the_last_hours_follow_the_batch_and_the_values_fill_their_axes(page, chart, service):
    whole = shown(chart, "yaxis")
    page.get_by_role("button", name="Last 6 h").click()
    wait_for(lambda: shown(chart, "xaxis") == [142, 149.5])
    service.post("/vessels/R1/readings", {"rows": service.rows[150:160]})
    wait_for(lambda: shown(chart, "xaxis") == [152, 159.5])
    expect(page.get_by_role("button", name="Last 6 h")).to_have_attribute("aria-pressed", "true")
    estimate, tag = chart.evaluate("node => ['Estimate', 'aeration'].map(name => node.data.find(t => t.name == name))")
    low, high = shown(chart, "yaxis")
    assert high - low < (whole[1] - whole[0]) / 3
    assert all(low < value < high for age, value in zip(estimate["x"], estimate["y"], strict=True) if age >= 152)
    values = [value for age, value in zip(tag["x"], tag["y"], strict=True) if age >= 152]
    low, high = shown(chart, "yaxis2")
    assert 0.8 < (max(values) - min(values)) / (high - low) < 1
    page.get_by_role("button", name="Whole batch").click()
    wait_for(lambda: shown(chart, "xaxis")[0] == 0 and shown(chart, "yaxis")[0] < 0.1)


def test_a_dragged_range_stays_until_a_double_click(page, chart):
    whole = shown(chart, "yaxis")
    area = chart.locator(".nsewdrag").first.bounding_box()
    left, middle = area["x"], area["y"] + area["height"] / 2
    page.mouse.move(left + 0.1 * area["width"], middle)
    page.mouse.down()
    page.mouse.move(left + 0.2 * area["width"], middle, steps=4)
    page.mouse.up()
    wait_for(lambda: shown(chart, "yaxis")[1] < 0.7 * whole[1])
    expect(page.get_by_role("button", name="Whole batch")).to_have_attribute("aria-pressed", "false")
    # Plotly ignores the clicks while it draws, and two that are too far apart.
    wait_for(lambda: page.mouse.dblclick(left + 50, middle) or shown(chart, "yaxis")[1] > 0.9 * whole[1])
    expect(page.get_by_role("button", name="Whole batch")).to_have_attribute("aria-pressed", "true")


def test_each_overlay_keeps_a_style_of_its_own_in_every_panel_and_none_is_dropped(page, chart):
    def overlay(name):
        page.get_by_label("Overlay another batch").select_option(name)
        page.get_by_role("button", name="Overlay", exact=True).click()

    def styles(name):
        lines = chart.evaluate("node => node.data.filter(t => t.line).map(t => [t.name, t.line.color, t.line.dash])")
        return [(colour, dash) for label, colour, dash in lines if label.endswith(name)]

    for name in PAST[:8]:
        overlay(name)
        expect(page.get_by_role("button", name=f"Remove {name}")).to_be_visible()
    overlay(PAST[8])
    expect(page.locator("#message")).to_contain_text("At most 8 batches can be overlaid")
    expect(chart.locator(".legendtext", has_text="past-")).to_have_text(PAST[:8])
    before = {name: styles(name) for name in PAST[:8]}
    # The estimate, its key in the legend and two tags.
    assert all(len(lines) == 4 and len(set(lines)) == 1 for lines in before.values())
    assert len({lines[0][0] for lines in before.values()}) == len({lines[0][1] for lines in before.values()}) == 8
    page.get_by_role("button", name="Remove past-1").click()
    overlay(PAST[8])
    expect(chart.locator(".legendtext", has_text="past-")).to_have_text(PAST[1:])
    assert [styles(name) for name in PAST[1:8]] == [before[name] for name in PAST[1:8]]


def test_a_forecast_target_belongs_to_its_analyte(page, chart):
    target, sidebar = page.get_by_label("When does it reach this value?"), page.locator("aside")
    target.fill("1,125e0")
    target.press("Enter")
    expect(sidebar).to_contain_text(re.compile(r"1\.12"))
    page.get_by_role("button", name="biomass", exact=True).click()
    expect(page.locator(".ytitle")).to_contain_text("biomass")
    expect(target).to_have_value("")
    expect(sidebar).not_to_contain_text("reached")
    page.get_by_role("button", name="penicillin", exact=True).click()
    expect(target).to_have_value("1,125e0")
    expect(sidebar).to_contain_text(re.compile(r"1\.12"))


def test_a_page_that_was_left_while_it_loaded_repeats_nothing(page):
    repeated = """async () => {
      const { Page } = await import("./static/page.js");
      const [left, shown] = [new Page(), new Page()];
      let calls = 0;
      left.leave();
      left.every(0.001, () => calls++);
      await new Promise((called) => shown.every(0.01, called));
      shown.leave();
      return calls;
    }"""
    assert page.evaluate(repeated) == 0


@pytest.mark.parametrize("width", [768, 360])
def test_every_page_can_be_read_on_a_narrow_screen(page, service, width):
    limits = {"analyte": "penicillin", "high": 0.1, "widest": 0.001, "delay_s": 0, "reason": "narrow screens"}
    service.http.put("/alarms/limits", json=limits).raise_for_status()
    service.post("/assays", {"batch": "live", "time_h": 100, "analyte": "penicillin", "value": 0.6})
    service.post("/batches/live/notes", {"text": "The foam probe was cleaned, and antifoam was added by hand."})
    wait_for(lambda: service.get("/alarms")["items"])
    page.set_viewport_size({"width": width, "height": 900})
    for name in ("plant", "batches", "batch/live", "lab", "models", "sources", "audit", "people", "alarms"):
        page.goto(f"{service.url}/#/{name}")
        expect(page).to_have_title(re.compile(name.split("/")[-1], re.IGNORECASE))
        expect(page.locator("main")).not_to_contain_text(re.compile("Loading|Connecting"))
        if name == "batch/live":
            expect(page.get_by_text("The foam probe").first).to_be_visible()
        assert layout_faults(page) == [], name


def test_the_contributions_follow_a_promotion(page, chart, service, model):
    sidebar = page.locator("aside")
    expect(sidebar).to_contain_text("compared with the usual course")
    successor = service.deploy(model, "R1", "successor")
    service.http.patch(f"/sensors/{successor['id']}", json={"mode": "live"}).raise_for_status()
    age = int(service.age("R1"))
    service.post("/vessels/R1/readings", {"rows": service.rows[age + 2 : age + 4]})
    expect(sidebar).to_contain_text(f"At {age + 2}.0 h, compared with")
