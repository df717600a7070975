import re
from pathlib import Path

HERE = Path(__file__).parent
RULES, MANUAL = HERE / "../../deploy/alerts.yml", HERE / "../../docs/reference/monitoring.md"


def test_each_alert_fires_over_its_threshold_and_not_under_it(promtool):
    promtool("check", "rules", RULES)
    promtool("test", "rules", HERE / "alerts_test.yml")


def test_each_alert_has_its_cases_and_its_runbook():
    alerts = re.findall(r"alert: (\w+)", RULES.read_text())
    assert alerts == re.findall(r"name: (\w+) fires", (HERE / "alerts_test.yml").read_text())
    assert alerts == re.findall(r"### (\w+)", MANUAL.read_text())


def test_a_scrape_is_well_formed_and_documented(promtool, scrape, billing):
    text = scrape().text
    promtool("check", "metrics", text=text)
    assert set(re.findall(r"# TYPE (\w+)", text)) == set(re.findall(r"\| `(opsconsole_\w+)`", MANUAL.read_text()))


def test_every_metric_and_label_value_that_a_rule_names_exists(scrape, billing):
    now, selectors = scrape(), re.findall(r"opsconsole_(\w+)(?:\{(.*?)\})?", RULES.read_text())
    assert selectors
    for name, matchers in selectors:
        now(name)
        for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
            for value in values.split("|"):
                now(name, **{label: value})
