//! Real PostgreSQL and NATS servers on loopback, which end when they are dropped. `cargo xtask` uses this file
//! too, so it needs only the standard library.

use std::{
    env, fs,
    net::{TcpListener, TcpStream},
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

/// PostgreSQL does not run as root.
const NOBODY: u32 = 65_534;
/// Where distributions put what is not on the `PATH`.
const PLACES: [&str; 2] = ["/usr/sbin", "/usr/local/bin"];

/// A port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port").port()
}

fn find(name: &str) -> PathBuf {
    let versions =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|entry| entry.path().join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let mut places = versions.max().into_iter().chain(env::split_paths(&path)).chain(PLACES.map(PathBuf::from));
    places
        .find_map(|place| Some(place.join(name)).filter(|file| file.is_file()))
        .unwrap_or_else(|| panic!("`{name}` is not installed: see the README"))
}

/// A folder that is removed when it is dropped.
struct Scratch(PathBuf);

impl Scratch {
    fn new(name: &str, port: u16) -> Self {
        // Not $TMPDIR, which may be where the server's user cannot go.
        let folder = Path::new("/var/tmp").join(format!("stipend-{name}-{}-{port}", std::process::id()));
        fs::create_dir(&folder).expect("a temporary folder");
        Self(folder)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// A PostgreSQL server with one database, which trusts every connection.
pub struct Postgres {
    folder: Scratch,
    port: u16,
}

impl Postgres {
    /// Starts one. Unless it is `durable`, it survives its own crash and not the machine's.
    pub fn start(durable: bool) -> Self {
        Self::start_with(durable, "")
    }

    /// Starts one with more lines of `postgresql.conf`.
    pub fn start_with(durable: bool, settings: &str) -> Self {
        let port = free_port();
        let server = Self { folder: Scratch::new("postgres", port), port };
        Self::own(&server.folder.0);
        server.run("initdb", &["--no-sync", "--auth=trust", "--username=stipend", "--encoding=UTF8", "--no-locale"]);
        let base = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nmax_connections = 300"
        );
        fs::write(server.folder.0.join("postgresql.conf"), format!("{base}\nfsync = {durable}\n{settings}\n"))
            .expect("a writable folder");
        server.resume();
        server
    }

    /// Lets the server's user have a file.
    pub fn own(path: &Path) {
        if is_root() {
            chown(path, Some(NOBODY), Some(NOBODY)).expect("root can give a file away");
        }
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(find(program));
        command.args(arguments).env("PGDATA", &self.folder.0).current_dir("/").stdin(Stdio::null());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        output_of(&mut self.command(program, arguments));
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }

    /// Starts it again.
    pub fn resume(&self) {
        self.run("pg_ctl", &["start", "--wait", "--log", &self.folder.0.join("log").to_string_lossy()]);
    }

    /// The URL of its database.
    pub fn database(&self) -> String {
        format!("postgres://stipend@127.0.0.1:{}/postgres", self.port)
    }

    /// The URL of a ledger in `schema`.
    pub fn url(&self, schema: &str) -> String {
        format!("{}?schema={schema}", self.database())
    }

    /// What `psql` prints for `statements`.
    pub fn sql(&self, statements: &str) -> String {
        psql(&self.database(), statements)
    }
}

/// What `psql` prints for `statements` in the database at `url`.
pub fn psql(url: &str, statements: &str) -> String {
    output_of(Command::new(find("psql")).args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", url, "-c", statements]))
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().expect("it starts");
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn is_root() -> bool {
    fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0)
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl", &["stop", "--mode=immediate"]).output();
    }
}

/// A NATS server with JetStream.
pub struct Nats {
    process: Child,
    folder: Scratch,
    port: u16,
}

impl Nats {
    /// Starts one.
    pub fn start() -> Self {
        let port = free_port();
        let folder = Scratch::new("nats", port);
        Self { process: Self::spawn(&folder.0, port), folder, port }
    }

    fn spawn(folder: &Path, port: u16) -> Child {
        let mut command = Command::new(find("nats-server"));
        command.args(["--jetstream", "--addr", "127.0.0.1", "--port", &port.to_string(), "--store_dir"]).arg(folder);
        let (process, began) = (command.stderr(Stdio::null()).spawn().expect("it starts"), Instant::now());
        while TcpStream::connect(("127.0.0.1", port)).is_err() && began.elapsed() < Duration::from_mins(1) {
            std::thread::sleep(Duration::from_millis(10));
        }
        process
    }

    /// Kills it and starts it again, with its streams or, if it `forgets`, without.
    pub fn restart(&mut self, forgets: bool) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        if forgets {
            let _ = fs::remove_dir_all(self.folder.0.join("jetstream"));
        }
        self.process = Self::spawn(&self.folder.0, self.port);
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
