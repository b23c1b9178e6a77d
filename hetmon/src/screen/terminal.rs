//! Takes the terminal over, and gives it back however the program ends.

use crate::inputs::Input;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::SyncSender;

type Canvas = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

pub struct Screen {
    /// Its own drop prints, and so panics, when the terminal has hung up.
    pub canvas: ManuallyDrop<Canvas>,
}

impl Screen {
    /// Keys, and the end of the terminal's input, go to `inputs`.
    pub fn open(inputs: SyncSender<Input>) -> io::Result<Self> {
        let usual_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            usual_hook(panic);
            // A thread that is gone would leave a screen that only seems to be live.
            std::process::exit(101);
        }));
        let out = BufWriter::with_capacity(1 << 16, io::stdout());
        let screen = Self { canvas: ManuallyDrop::new(Terminal::new(CrosstermBackend::new(out))?) };
        enter()?;
        std::thread::Builder::new().spawn(move || {
            while let Ok(event) = event::read() {
                match event {
                    Event::Key(key) => _ = inputs.send(Input::Key(key)),
                    Event::Resize(..) => _ = inputs.send(Input::Resize),
                    _ => {}
                }
            }
            let _ = inputs.send(Input::Quit);
        })?;
        Ok(screen)
    }

    /// Stops the process as Ctrl-Z does, and takes the terminal again when it goes on.
    pub fn suspend(&mut self) -> io::Result<()> {
        leave();
        signal_hook::low_level::raise(libc::SIGSTOP)?;
        enter()?;
        // With both buffers blank, the next frame is drawn in full.
        self.canvas.swap_buffers();
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        leave();
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All))
}

fn leave() {
    // Either fails only if the terminal is gone.
    let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}
