// Keys for lists. They move the real focus, so Enter and screen readers need nothing more. No key decides anything.

const shortcuts = document.querySelector("#shortcuts");
const tickAll = document.querySelector("#tick-all");
const ticks = [...document.querySelectorAll(".oc-rows [name=item]")];
const rows = [...document.querySelectorAll("main .oc-rows > li:has(.oc-row-link)")];
const focusedRow = () => document.activeElement.closest(".oc-rows > li");

function move(by) {
  const place = Math.min(Math.max(rows.indexOf(focusedRow()) + by, 0), rows.length - 1);
  rows[place]?.querySelector(".oc-row-link").focus();
}

const actions = {
  j: () => move(1),
  k: () => move(-1),
  x: () => focusedRow()?.querySelector("[name=item]")?.click(),
  p: () => ticks.some((tick) => tick.checked) && document.querySelector("#bulk").requestSubmit(),
  "/": () => document.querySelector("main [type=search]").focus(),
};

if (shortcuts) {
  shortcuts.closest("[hidden]").hidden = false;
  shortcuts.checked = localStorage.shortcuts !== "off"; // speech input would set single keys off by accident
  shortcuts.addEventListener("change", () => (localStorage.shortcuts = shortcuts.checked ? "on" : "off"));
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
    if (!shortcuts.checked || typing || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}

if (tickAll) {
  tickAll.closest("[hidden]").hidden = false;
  tickAll.addEventListener("change", () => ticks.forEach((tick) => (tick.checked = tickAll.checked)));
}
