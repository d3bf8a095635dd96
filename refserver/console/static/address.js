// A browser will not go back to a page that answered a POST and was not stored. This gives the call form's place in
// the history a plain address, which has its ID, so that Back fetches the form of the same call.

const address = document.getElementById("call")?.getAttribute("action");
if (address) history.replaceState(null, "", address);
