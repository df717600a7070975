// Gives each cell of an admin table its column's name, which a phone shows beside it in place of the header row.
addEventListener("DOMContentLoaded", () => {
  const names = [...document.querySelectorAll("#result_list thead th")].map((header) => {
    const words = header.cloneNode(true);
    words.querySelectorAll(".material-symbols-outlined, .sortoptions, .sr-only").forEach((each) => each.remove());
    return words.textContent.trim();
  });
  for (const row of document.querySelectorAll("#result_list .data-row")) {
    [...row.cells].forEach((cell, column) => (cell.dataset.label = names[column] ?? ""));
  }
});
