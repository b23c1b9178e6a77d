//! The commands to measure: each command line with each combination of parameter values.

use crate::cli::{Cli, Parameter};
use crate::cluster;
use anyhow::{Result, bail, ensure};
use hetmeter::Subject;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const MOST_COMMANDS: usize = 1000;

pub struct Command {
    pub arguments: Vec<OsString>,
    /// Each parameter's name and value.
    pub parameters: Vec<(String, String)>,
    pub subject: Subject,
}

/// Puts values in place of `{NAME}`s, in one pass so that no value is itself searched.
pub fn substitute(text: &OsStr, values: &[(impl AsRef<str>, String)]) -> OsString {
    let mut pieces = text.as_bytes().split(|&byte| byte == b'{');
    let mut result = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let fits = |(name, value): &'_ (_, String)| {
            let name: &dyn AsRef<str> = name;
            Some(
                [value.as_bytes(), piece.strip_prefix(name.as_ref().as_bytes())?.strip_prefix(b"}")?]
                    .concat(),
            )
        };
        // `${NAME}` is the shell's, which finds the value in the environment.
        let filled = values.iter().find_map(fits).filter(|_| !result.ends_with(b"$"));
        result.extend(filled.unwrap_or_else(|| [b"{", piece].concat()));
    }
    OsString::from_vec(result)
}

fn is_plain_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-+=.,:/@%{}".contains(c))
}

/// Arguments as they would be typed into a shell.
pub fn command_line(arguments: &[String]) -> String {
    let quoted = |word: &String| {
        if is_plain_word(word) { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    arguments.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

fn combinations(parameters: &[Parameter]) -> Vec<Vec<(String, String)>> {
    parameters.iter().fold(vec![Vec::new()], |combinations, Parameter { name, values }| {
        let extended = |earlier: &Vec<_>, value: &String| {
            [earlier.as_slice(), &[(name.clone(), value.clone())]].concat()
        };
        combinations.iter().flat_map(|earlier| values.iter().map(|value| extended(earlier, value))).collect()
    })
}

fn command(template: &[OsString], in_shell: bool, parameters: Vec<(String, String)>) -> Result<Command> {
    let is_used = |parameter: &&(String, String)| {
        template.iter().any(|word| substitute(word, std::slice::from_ref(*parameter)) != *word)
    };
    if let Some((name, value)) =
        parameters.iter().filter(is_used).find(|(_, value)| in_shell && !is_plain_word(value))
    {
        bail!("the shell would interpret the value {value:?}; write \"${name}\" in place of {{{name}}}");
    }
    let mut arguments: Vec<OsString> = template.iter().map(|word| substitute(word, &parameters)).collect();
    let text = |arguments: &[OsString]| {
        arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>()
    };
    let mut label: Vec<String> = parameters
        .iter()
        .filter(|parameter| !is_used(parameter))
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    let is_labelled = in_shell || !label.is_empty();
    label.push(if in_shell { text(&arguments).concat() } else { command_line(&text(&arguments)) });
    if in_shell {
        arguments.splice(..0, ["/bin/sh".into(), "-c".into()]);
    }
    let command = text(&arguments);
    let (rank, launch) = cluster::rank().unzip();
    let subject = Subject {
        scope: cluster::scope(&command),
        rank,
        launch,
        label: is_labelled.then(|| label.join(" ")),
        command,
        ..Subject::default()
    };
    Ok(Command { arguments, parameters, subject })
}

pub fn commands(cli: &Cli) -> Result<Vec<Command>> {
    let (lines, parameters) = (&cli.repeats.shell, &cli.repeats.param);
    let count = parameters
        .iter()
        .fold(lines.len().max(1), |count, parameter| count.saturating_mul(parameter.values.len()));
    ensure!(
        count <= MOST_COMMANDS,
        "that makes {count} commands, and {MOST_COMMANDS} is the most; split the values over several calls"
    );
    let templates: Vec<&[OsString]> =
        lines.chunks(1).chain((!cli.command.is_empty()).then_some(&*cli.command)).collect();
    let mut commands: Vec<Command> = Vec::new();
    for template in templates {
        for values in combinations(parameters) {
            let mut command = command(template, !lines.is_empty(), values)?;
            command.subject.may_fail = cli.repeats.ignore_failure;
            // The same line twice is a test of the noise, and must not be pooled.
            let twins = commands
                .iter()
                .filter(|other| {
                    other.arguments == command.arguments && other.parameters == command.parameters
                })
                .count();
            if let Some(label) = command.subject.label.as_mut().filter(|_| twins > 0) {
                *label += &format!(" ({})", twins + 1);
            }
            commands.push(command);
        }
    }
    Ok(commands)
}
