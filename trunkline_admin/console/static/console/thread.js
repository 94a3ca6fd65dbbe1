// A thread follows new messages while the reader is at its end. Anywhere else it stays put, and says that there is news.
import { aroundRefresh } from "./live.js";

const SLACK_PX = 48;
const news = document.getElementById("news");

const conversation = () => document.querySelector(".conversation").dataset;
const scrollToEnd = () => scrollTo(scrollX, document.documentElement.scrollHeight);

function isAtEnd() {
  return !conversation().later && scrollY + innerHeight > document.documentElement.scrollHeight - SLACK_PX;
}

// It does not scroll a selection away, or a button that the reader is about to press.
function isFollowing() {
  const inUse = matchMedia("(hover: hover)").matches ? ".answering:is(:hover, :focus-within)" : ".answering:focus-within";
  return isAtEnd() && getSelection().isCollapsed && !document.querySelector(inUse);
}

if (news) {
  if (!location.search && !location.hash) scrollToEnd();

  document.addEventListener("htmx:config:request", ({ detail }) => {
    if (isFollowing()) detail.ctx.request.headers["X-Following"] = "1";
  });

  aroundRefresh(() => {
    if (isFollowing()) return scrollToEnd;
    const { newest } = conversation();
    return () => {
      if (conversation().newest !== newest) news.hidden = isAtEnd();
    };
  });

  addEventListener("scroll", () => (news.hidden ||= isAtEnd()));
  news.addEventListener("click", (event) => {
    if (conversation().later) return; // the link leads to the newest page
    event.preventDefault();
    scrollToEnd();
  });
}
