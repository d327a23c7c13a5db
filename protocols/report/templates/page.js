for (const slider of document.querySelectorAll(".slider")) {
  const labels = JSON.parse(slider.dataset.labels);
  const [input, output, button] = ["input", "output", "button"].map((tag) => slider.querySelector(tag));
  let timer = null;

  function show() {
    output.textContent = labels[input.value];
    input.setAttribute("aria-valuetext", labels[input.value]);
    for (const panel of slider.querySelectorAll("svg")) {
      const { width, height } = panel.viewBox.baseVal;
      panel.setAttribute("viewBox", `0 ${input.value * (height + 1)} ${width} ${height}`);
    }
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  }

  function play() {
    if (input.value === input.max) input.value = 0;
    show();
    button.textContent = "Pause";
    timer = setInterval(() => {
      input.stepUp();
      show();
      if (input.value === input.max) pause();
    }, 250);
  }

  input.addEventListener("input", () => { pause(); show(); });
  button.addEventListener("click", () => (timer ? pause() : play()));
  show();
}

// In a notebook the page has no address of its own, and a plain link would leave it.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    const section = document.getElementById(link.getAttribute("href").slice(1));
    const folds = section.querySelectorAll("details");
    if (folds.length === 1) folds[0].open = true;
    if (location.href === "about:srcdoc") {
      event.preventDefault();
      section.scrollIntoView();
    }
  });
}
