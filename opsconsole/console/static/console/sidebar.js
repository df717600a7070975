// unfold hides the sidebar up to and including 1280 pixels, a common laptop's width. console.css has the same limit.
addEventListener("alpine:init", () => {
  const unfolds = window.theme;
  const roomy = matchMedia("(width >= 77rem)");
  const wanted = () => roomy.matches && localStorage.getItem("sidebarOpen") !== "0";
  window.theme = (...options) => {
    const state = unfolds(...options);
    state.sidebarOpen = wanted();
    state.sidebarToggle = function () {
      this.sidebarOpen = !this.sidebarOpen;
      if (roomy.matches) localStorage.setItem("sidebarOpen", this.sidebarOpen ? "1" : "0");
    };
    state.themeBindings["x-resize.window"] = function () {
      this.sidebarOpen = wanted();
    };
    return state;
  };
});
