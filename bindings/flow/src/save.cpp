// SPDX-License-Identifier: GPL-3.0-or-later

#include "save.hpp"

// Old releases of Boost print a note without this.
#define BOOST_BIND_GLOBAL_PLACEHOLDERS
#include <boost/property_tree/json_parser.hpp>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

namespace krylith {

namespace {

std::string shell_word(const std::string& text)
{
    if (!text.empty() && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-./") == std::string::npos) {
        return text;
    }
    std::string word = "'";
    for (const char letter : text) {
        word += letter == '\'' ? "'\\''" : std::string(1, letter);
    }
    return word + "'";
}

std::map<std::string, std::string> merged(const std::vector<std::string>& objects)
{
    std::map<std::string, std::string> options;
    for (const std::string& object : objects) {
        std::istringstream text(object);
        boost::property_tree::ptree tree;
        boost::property_tree::read_json(text, tree);
        for (const auto& [key, value] : tree) {
            options[key] = value.data();
        }
    }
    return options;
}

std::string solve_command(const std::vector<std::string>& options)
{
    // With --repeat the command plans as a simulation does, and not for a single solve.
    std::string command
        = "krylith solve matrix.npz rhs.npy --wells wells.json --cpr-weights cpr-weights.npy --repeat 1";
    for (auto [key, value] : merged(options)) {
        if (value == "null" || key == "expected_steps") {
            continue;
        }
        if (key == "bitstream" && value != "model") {
            value = std::filesystem::absolute(value);
        }
        std::string flag = " --" + key;
        std::replace(flag.begin(), flag.end(), '_', '-');
        command += flag + " " + shell_word(value);
    }
    return command;
}

} // namespace

std::string save_system(
    const System& system, const std::vector<std::string>& options, const std::filesystem::path& folder)
{
    if (krylith_system_save(SystemView(system).get(), folder.c_str()) != KRYLITH_STATUS_OK) {
        throw std::runtime_error(krylith_last_error());
    }
    const std::string command = solve_command(options);
    if (!(std::ofstream(folder / "solve.sh") << "cd \"$(dirname \"$0\")\" && " << command << " \"$@\"" << std::endl)) {
        throw std::runtime_error("cannot write " + (folder / "solve.sh").string());
    }
    return "cd " + shell_word(folder) + " && " + command;
}

} // namespace krylith
