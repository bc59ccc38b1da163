//! The frame around every page, and the files that it loads.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use maud::{DOCTYPE, Markup, Render, html};

use super::parts;
use super::trouble::Trouble;
use super::visitor::{Mode, Visitor};

static STYLE: LazyLock<String> =
    LazyLock::new(|| [crate::graph::STYLE, include_str!("../../assets/console.css")].concat());
const SCRIPT: &str = include_str!("../../assets/console.js");
const LOGO: &str = include_str!("../../assets/logo.svg");

/// It changes with the files, so that a browser may keep them for good.
static STAMP: LazyLock<String> = LazyLock::new(|| casework_core::digest::hex(&(&*STYLE, SCRIPT, LOGO)));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Inbox,
    Cases,
    Workflows,
}

pub struct Page {
    pub status: StatusCode,
    pub title: String,
    pub content: Markup,
}

#[derive(Clone, Copy)]
pub enum Icon {
    Inbox,
    Cases,
    Workflows,
    Alert,
    Check,
    /// Any outline on a grid of 16.
    Outline(&'static str),
}

impl Page {
    pub fn new(title: impl Into<String>, content: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.into(), content }
    }
}

pub async fn asset(Path(name): Path<String>) -> Response {
    let (kind, text) = match name.as_str() {
        "console.css" => ("text/css; charset=utf-8", STYLE.as_str()),
        "console.js" => ("text/javascript; charset=utf-8", SCRIPT),
        "logo.svg" => ("image/svg+xml", LOGO),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "public, max-age=31536000, immutable")], text).into_response()
}

/// A page with no navigation.
pub fn bare(title: &str, content: Markup) -> Markup {
    document(title, html! { main.bare { (brand()) (content) } })
}

impl Visitor {
    /// A page, or why there is none, beside the navigation.
    pub fn frame(&self, section: Section, page: Result<Page, Trouble>) -> Response {
        let page = page.unwrap_or_else(|it| Page { status: it.status, ..Page::new(it.heading(), it.panel()) });
        let link = |to: Section, path: &str, icon: Icon, name: &str| {
            html! { a href=(path) aria-current=[(to == section).then_some("page")] { (icon) (name) } }
        };
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            header.side {
                (brand())
                nav aria-label="Sections" {
                    (link(Section::Inbox, "/", Icon::Inbox, "Inbox"))
                    @if self.reads_cases() { (link(Section::Cases, "/cases", Icon::Cases, "Cases")) }
                    @if self.reads_cases() || self.holds_any(&["designer", "starter"]) {
                        (link(Section::Workflows, "/workflows", Icon::Workflows, "Workflows"))
                    }
                }
                (self.menu())
            }
            main #main { (page.content) }
        };
        (page.status, document(&page.title, body)).into_response()
    }

    fn menu(&self) -> Markup {
        let (subject, groups) = (&self.actor.subject, self.actor.groups.join(", "));
        html! {
            details.person {
                summary {
                    (parts::avatar(subject))
                    span.who {
                        strong { (subject) }
                        small { @if self.mode == Mode::SignedIn { (self.actor.tenant) } @else { "View as…" } }
                    }
                }
                .menu.card.padded.stack {
                    @if self.mode == Mode::SignedIn {
                        dl.pairs {
                            dt { "Groups" } dd { (parts::tags(&self.actor.groups)) }
                            dt { "Grants" } dd { (parts::tags(&self.actor.grants)) }
                        }
                        form method="post" action="/sign-out" { button { "Sign out" } }
                    } @else {
                        p.hint { "There is no authentication here, so you can see the console as anyone would." }
                        form.stack method="post" action="/view-as" {
                            @let chosen = (self.mode == Mode::ViewingAs).then_some(subject);
                            label.field {
                                "Subject" input name="subject" value=[chosen] required autocapitalize="none";
                            }
                            label.field {
                                "Groups, with commas" input name="groups" value=(groups) autocapitalize="none";
                            }
                            button.primary { "Switch" }
                        }
                        @if self.mode == Mode::ViewingAs {
                            form.stack method="post" action="/view-as" { button { "Back to admin" } }
                        }
                    }
                }
            }
        }
    }
}

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Casework" }
                link rel="icon" href=(file("logo.svg"));
                link rel="stylesheet" href=(file("console.css"));
                script type="module" src=(file("console.js")) {}
            }
            body { (body) }
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src=(file("logo.svg")) alt="" width="26" height="26"; "Casework" } }
}

fn file(name: &str) -> String {
    format!("/assets/{name}?{}", *STAMP)
}

impl Render for Icon {
    fn render(&self) -> Markup {
        let outline = match self {
            Self::Inbox => "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 2h3l1-2H14",
            Self::Cases => "M2 5h12v8H2zM5.5 5V3h5v2M2 8.5h12",
            Self::Workflows => "M6 2h4v3H6zM2 11h4v3H2zM10 11h4v3h-4zM8 5v3M4 11V8h8v3",
            Self::Alert => "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
            Self::Check => "M3 8.5l3.5 3.5L13 4.5",
            Self::Outline(outline) => outline,
        };
        html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(outline) {} } }
    }
}
