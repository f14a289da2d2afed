package tools

// ClockAgent is an agent whose wall clock the lab can set.
var ClockAgent = program("hostlease-agent-clockjumps", raceDetector(), "-tags=clockjumps", "./agent/cmd/hostlease-agent")
