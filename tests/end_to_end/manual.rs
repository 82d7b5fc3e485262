//! What a newcomer reads is true: the tutorial, the links between pages, and each command's help.

use std::fs;

use warpline_tests::{Expect, Sandbox, assert_mentions, repository, toolkit};

/// Each `console` block is a command and some lines of its output. Each `diff` block is an edit.
#[test]
fn the_tutorial_does_what_it_says() {
    let (sandbox, page) = (Sandbox::new(), include_str!("../../docs/tutorial.md"));
    sandbox.write("tutorial.cu", include_str!("../../examples/tutorial.cu"));
    let path = format!("{}:{}", toolkit("bin").display(), std::env::var("PATH").unwrap());
    for block in page.split("```").skip(1).step_by(2) {
        let (kind, text) = block.split_once('\n').unwrap();
        if kind == "diff" {
            let without = |mark| {
                text.lines()
                    .filter(|line| !line.starts_with(mark))
                    .map(|line| format!("{}\n", &line[1..]))
                    .collect::<String>()
            };
            let source = sandbox.read("tutorial.cu");
            assert_mentions(&source, &[&without('+')]);
            sandbox.write("tutorial.cu", source.replace(&without('+'), &without('-')));
        } else {
            let (command, shown) = text.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
            let mut shell = sandbox.command("sh");
            shell.args(["-c", &format!("{command} 2>&1")]).env("PATH", &path).env("WARPLINE_DEVICE", "cpu");
            assert_mentions(&String::from_utf8_lossy(&shell.output().unwrap().stdout), &Vec::from_iter(shown.lines()));
        }
    }
}

#[test]
fn links_lead_somewhere() {
    let pages = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.extension() == Some("md".as_ref())).chain([repository("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let prose = text.split("```").step_by(2).collect::<String>();
        for link in prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{} links to {link}", page.display());
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' ']).to_lowercase().replace([',', '`', '\''], "").replace(' ', "-")
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(heading.is_empty() || has_heading(), "{} links to {link}", page.display());
        }
    }
}

#[test]
fn commands_that_start_a_program_fail_as_a_shell_would() {
    let sandbox = Sandbox::new();
    sandbox.write("text", "not a program");
    let status = |words: &[&str]| sandbox.warpline().args(words).output().unwrap().status.code();
    assert_eq!(status(&["debug", "./absent"]), Some(127));
    assert_eq!(status(&["debug", "/usr/bin"]), Some(126));
    for command in ["run", "check", "profile"] {
        assert_eq!([status(&[command, "./absent"]), status(&[command, "./text"])], [Some(127), Some(126)], "{command}");
        assert_eq!(status(&[command, "--", "sh", "-c", "exit 9"]), Some(9), "{command}");
    }
    // A scheduler's warning reaches the program, and the tool lives to report.
    for command in ["check", "profile"] {
        assert_eq!(status(&[command, "--", "sh", "-c", "kill -USR1 $PPID; exec sleep 60"]), Some(138), "{command}");
    }
}

/// The names under a heading of a help text, each with what is said of it.
fn listed<'a>(help: &'a str, heading: &str) -> Vec<(&'a str, &'a str)> {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.is_empty());
    lines.map(|line| line.trim().split_once("  ").unwrap_or((line.trim(), ""))).collect()
}

#[test]
fn every_command_explains_itself_completes_and_refuses_unknown_flags() {
    let sandbox = Sandbox::new();
    let scripts =
        ["bash", "zsh", "fish", "powershell"].map(|shell| sandbox.warpline().args(["completions", shell]).succeeds());
    sandbox.command("bash").arg("-n").arg(sandbox.write("completions", &scripts[0])).succeeds();
    let (mut commands, mut seen) = (vec![Vec::<String>::new()], 0);
    while let Some(words) = commands.pop() {
        let help = sandbox.warpline().args(&words).arg("-h").succeeds();
        for (name, meaning) in ["Commands:", "Arguments:", "Options:"].iter().flat_map(|heading| listed(&help, heading))
        {
            assert!(meaning.trim().len() > 8, "{words:?} does not explain {name}");
            let flags = name.split(' ').filter_map(|word| word.strip_prefix("--"));
            flags.for_each(|flag| scripts.iter().for_each(|script| assert!(script.contains(flag), "{words:?} {flag}")));
        }
        let refusal = sandbox.warpline().args(&words).arg("--no-such-flag").output().unwrap();
        assert_eq!(refusal.status.code(), Some(2), "{words:?}");
        // `cc` has nvcc's flags.
        let inner = listed(&help, "Commands:").into_iter().filter(|(name, _)| !["help", "cc"].contains(name));
        commands.extend(inner.map(|(name, _)| [&words[..], &[name.to_owned()]].concat()));
        seen += 1;
    }
    assert!(seen > 15);
}
