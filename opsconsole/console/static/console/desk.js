// Keys for lists. They move the real focus, so Enter and screen readers need nothing more. No key decides anything.

const shortcuts = document.querySelector("#shortcuts");
const tickAll = document.querySelector("#tick-all");
const ticks = [...document.querySelectorAll(".oc-rows [name=item]")];
const LINK = ".oc-row-link, .oc-title";
const rows = [...document.querySelectorAll(`:is(main .oc-rows > li, #result_list tr):has(${LINK})`)];
const focusedRow = () => rows.find((row) => row.contains(document.activeElement));

function move(by) {
  const place = Math.min(Math.max(rows.indexOf(focusedRow()) + by, 0), rows.length - 1);
  rows[place]?.querySelector(LINK).focus();
}

const actions = {
  j: () => move(1),
  k: () => move(-1),
  x: () => focusedRow()?.querySelector("[name=item]")?.click(),
  p: () => ticks.some((tick) => tick.checked) && document.querySelector("#bulk").requestSubmit(),
  "/": () => document.querySelector("main [type=search], #searchbar").focus(),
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
