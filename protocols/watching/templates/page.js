// Joins the view to the server. In a notebook, the widget at the end of view.js does that.
const token = new URL(import.meta.url).search;
const { mount } = await import(`./view.js${token}`);

let sending = Promise.resolve(); // one at a time, so that requests keep their order
const view = mount(document.querySelector("main"), (request) => {
  sending = sending
    .then(() => fetch(`act${token}`, { method: "POST", body: JSON.stringify(request) }))
    .then(async (reply) => reply.ok || view.complain(request.control, await reply.text()))
    .catch(() => {}); // the loop below says that the server is gone
});

for (let known = ""; ; ) {
  const reply = await fetch(`view${token}&after=${known}`).catch(() => null);
  const state = reply?.ok && (await reply.json().catch(() => null));
  if (!state) {
    view.complain("gone", "The view has ended. Start it again with perceptlab watch.");
    known = "";
    await new Promise((resume) => setTimeout(resume, 2000));
  } else if (reply.headers.get("Version") !== known) {
    if (!known) view.complain("gone", "");
    known = reply.headers.get("Version");
    view.show(state);
  }
}
