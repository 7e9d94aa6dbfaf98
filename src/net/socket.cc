#include "net/socket.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "net/backlog.h"
#include "net/client_tally.h"
#include "net/pipe.h"
#include "net/socket_room.h"
#include "net/tls_session.h"

namespace fairlead::net {
namespace {

constexpr size_t kMaxHeld = 80 * 1024;   // above the largest head, so that a partial one can always be completed
constexpr size_t kBulkSize = 32 * 1024;  // from here a system call costs less than a copy
constexpr size_t kBatchSize =
    Socket::kReadSize + 14 * 1024;          // output is sent early at this size: a full read, and its framing
constexpr size_t kSpliceSize = 256 * 1024;  // no more of it than the sink has room for, so it needs no block
constexpr size_t kThriftyReadSize = 16 * 1024;
constexpr uint8_t kSmallReadsInBulk = 4;
constexpr uint8_t kErrorDropped = UINT8_MAX;  // no errno
constexpr size_t kTlsRecordSize = TlsSession::kRecordSize;

// Reads land in the middle of a page. Large blocks, ours and OpenSSL's, start at the top of one, and AMD's Zen 3 copies
// several times slower to a place that lies just past its source's within a page.
struct alignas(4096) Scratch {
  std::array<char, 2048> stagger;
  std::array<char, kMaxHeld + Socket::kReadSize + kTlsRecordSize> plain;
  std::array<char, Socket::kReadSize> records;
};

Scratch& scratch() {
  thread_local const auto space = std::make_unique_for_overwrite<Scratch>();
  return *space;
}

// The C library's recv and send are cancellation points, which in a threaded process costs 2% of a small request.
ssize_t call(long number, int fd, void* bytes, size_t size, int flags) {
  return syscall(number, fd, bytes, size, flags, nullptr, nullptr);
}

}  // namespace

Socket::Socket(Descriptor connected, bool client) : fd_(std::move(connected)), client_(client), writable_(true) {
  if (fd_) count_sockets(1);
  watch();
}

Socket::Socket(const Address& address) : notify_writable_(true) {
  sockaddr_storage target;
  const socklen_t length = address.to_sockaddr(target);
  fd_ = Descriptor(::socket(target.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (fd_) {
    count_sockets(1);
    tcp::configure(fd_.get());
  }
  if (!fd_ || (::connect(fd_.get(), reinterpret_cast<sockaddr*>(&target), length) != 0 && errno != EINPROGRESS)) {
    fail(errno);
    input_ = Input::failed;
    return;
  }
  watch();
}

Socket::~Socket() { close(); }

void Socket::watch() {
  if (Loop::current().watch(fd_.get(), *this, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET)) return;
  fail(errno);
  input_ = Input::failed;
}

void Socket::on_events(uint32_t epoll_events) {
  if (!fd_) return;
  if (const int error = epoll_events & EPOLLERR ? tcp::take_error(fd_.get()) : 0) fail(error);
  if ((epoll_events & EPOLLOUT) && !writable_) {
    writable_ = true;
    request_writable();
  }
  if ((epoll_events & ~EPOLLOUT) == 0) return;
  // A read stops short at the end of input and at urgent data, and no further event follows.
  if (epoll_events & ~(EPOLLIN | EPOLLOUT)) short_read_is_inconclusive_ = true;
  readable_ = input_ == Input::open;
  Link<NextTurn>::unlink();
  on_next_turn();
}

void Socket::on_next_turn() {
  if (handler_) handler_->on_readable();
}

void Socket::on_end_of_turn() {
  flush();
  if (!notify_writable_ || congested() || !handler_) return;
  notify_writable_ = false;
  handler_->on_writable();
  flush();
}

void Socket::wake() {
  if (readable_ || !held_.empty() || input_ != Input::open || broken_) Loop::current().call_next_turn(*this);
}

void Socket::request_writable() {
  notify_writable_ = true;
  Loop::current().call_at_end_of_turn(*this);
}

void Socket::fail(int error) {
  if (broken_) return;
  broken_ = true;
  error_ = static_cast<uint8_t>(error);
  queued_.clear();
  short_read_is_inconclusive_ = true;
  readable_ = fd_ && input_ == Input::open;
  wake();
  request_writable();
}

std::string Socket::error_text() const {
  if (tls_ && !tls_->error().empty()) return tls_->error();
  if (error_ == kErrorDropped) return Backlog::kDropped;
  if (error_ != 0) return describe_errno(error_);
  return input_ == Input::truncated ? "closed without TLS close_notify" : "closed by the peer";
}

std::string_view Socket::read() {
  if (!readable_ || held_.size() > kMaxHeld) return held();
  char* const start = scratch().plain.data() + kMaxHeld;
  char* const records = scratch().records.data();
  const size_t count = tls_ ? decrypt({records, receive(records)}, start) : receive(start);
  if (readable_) Loop::current().call_next_turn(*this);
  if (count == 0) return held();
  const std::string_view earlier = held();
  std::ranges::copy(earlier, start - earlier.size());
  held_.clear();
  return {start - earlier.size(), earlier.size() + count};
}

void Socket::keep(std::string_view rest) {
  if (held_.empty()) return held_.append(rest);
  const size_t used = held_.size() - rest.size();
  held_.consume(used);
  if (used > 0 && readable_) wake();
}

size_t Socket::receive(char* into) {
  const size_t most = memory_is_tight() ? kThriftyReadSize : kReadSize;
  const ssize_t result = call(SYS_recvfrom, fd_.get(), into, most, 0);
  if (result > 0) {
    const auto count = static_cast<size_t>(result);
    // A short read has emptied the kernel's queue, so asking again would only say EAGAIN.
    readable_ = count == most || short_read_is_inconclusive_;
    if (count >= kBulkSize) {
      bulk_ = kSmallReadsInBulk;
    } else if (bulk_ > 0) {
      --bulk_;
    }
    return count;
  }
  if (result == 0 || errno != EAGAIN) {
    if (result < 0) fail(errno);
    // EPIPE means that a clean FIN came before the reset.
    input_ = error_ != 0 && error_ != EPIPE ? Input::failed : tls_ ? Input::truncated : Input::ended;
  }
  readable_ = false;
  return 0;
}

size_t Socket::decrypt(std::string_view records, char* into) {
  if (records.empty()) return 0;
  const auto [count, state] = tls_->decrypt(records, into, kReadSize + kTlsRecordSize);
  if (state != TlsSession::State::open) {
    input_ = state == TlsSession::State::closed ? Input::ended : Input::failed;
    readable_ = false;
  }
  if (!queued_.empty()) Loop::current().call_at_end_of_turn(*this);
  if (state == TlsSession::State::failed) {
    send({});  // the alert tells the peer why
    fail(EPROTO);
  }
  return count;
}

void Socket::start_tls(std::unique_ptr<TlsSession> session) {
  tls_ = std::move(session);
  tls_->start(queued_);
  const Buffer records = std::move(held_);
  char* const plain = scratch().plain.data();
  held_.append({plain, decrypt(records.view(), plain)});
  Loop::current().call_at_end_of_turn(*this);
}

Buffer& Socket::output() {
  Loop::current().call_at_end_of_turn(*this);
  return tls_ ? tls_->staged() : queued_;
}

void Socket::write(std::initializer_list<std::string_view> pieces) {
  if (broken_ || ending_) return;
  Buffer& gathered = output();
  const bool bulk = std::ranges::any_of(pieces, [](std::string_view piece) { return piece.size() >= kBulkSize; });
  if (tls_) {
    for (const std::string_view piece : pieces) tls_->write(piece);
    if (bulk) return flush();  // so that the next connection reuses its blocks, while they are in the cache
  } else if (bulk) {
    return send(pieces);
  } else {
    for (const std::string_view piece : pieces) gathered.append(piece);
  }
  if (queued_.size() >= kBatchSize) send({});
}

void Socket::write_now(std::string_view bytes) {
  if (broken_ || ending_) return;
  if (!tls_) return send({bytes});
  tls_->write(bytes);
  flush();
}

void Socket::end_output(bool clean) {
  if (ending_) return;
  ending_ = true;
  if (tls_ && clean && !broken_) tls_->end();
  Loop::current().call_at_end_of_turn(*this);
}

bool Socket::flushed() const { return queued_.empty() && ending_ == ended_ && (!tls_ || tls_->staged().empty()); }

void Socket::flush() {
  if (tls_) tls_->seal();
  if (!queued_.empty()) send({});
  if (tls_ && tls_->lost_output() && !ending_) fail(EPROTO);
  if (ending_ && !ended_ && queued_.empty()) {
    ended_ = true;
    if (!broken_) ::shutdown(fd_.get(), SHUT_WR);
  }
}

void Socket::send(std::initializer_list<std::string_view> after_queued) {
  std::array<iovec, 4> parts;
  size_t count = 0;
  size_t total = 0;
  const auto add = [&](std::string_view part) {
    if (part.empty()) return;
    parts.at(count++) = {const_cast<char*>(part.data()), part.size()};
    total += part.size();
  };
  add(queued_.view());
  std::ranges::for_each(after_queued, add);

  ssize_t result = 0;
  if (writable_ && !broken_ && count > 0) {
    const int flags = MSG_NOSIGNAL | (ending_ ? MSG_MORE : 0);  // so that FIN goes in the same packet
    const msghdr message{nullptr, 0, parts.data(), count, nullptr, 0, 0};
    result = count == 1 ? call(SYS_sendto, fd_.get(), parts[0].iov_base, total, flags)
                        : ::sendmsg(fd_.get(), &message, flags);
    note_sent(result, total);
  }
  if (broken_) return queued_.clear();

  auto sent = static_cast<size_t>(std::max<ssize_t>(result, 0));
  const size_t from_queue = std::min(sent, queued_.size());
  queued_.consume(from_queue);
  sent -= from_queue;
  for (const std::string_view piece : after_queued) {
    const size_t skip = std::min(sent, piece.size());
    queued_.append(piece.substr(skip));
    sent -= skip;
  }
}

void Socket::note_sent(ssize_t result, size_t wanted) {
  if (result < 0 && errno != EAGAIN) return fail(errno);
  if (result > 0) bytes_sent_ += static_cast<uint32_t>(result);
  writable_ = result == static_cast<ssize_t>(wanted);
}

size_t Socket::splice_from(Socket& source, uint64_t limit) {
  if (source.bulk_ == 0 || !source.readable_ || source.tls_ || tls_ || !source.held_.empty() || broken_ || ending_)
    return 0;
  flush();
  Pipe* pipe = Pipe::of_this_thread();
  if (!pipe || !writable_ || broken_ || memory_is_tight()) return 0;
  // A short splice may mean a full pipe, so only the queue's length says when the source is empty.
  const size_t available = tcp::unread(source.fd_.get());
  const size_t wanted = std::min({available, limit, kSpliceSize, Pipe::fitting_into(fd_.get())});
  if (wanted < kBulkSize / 2) return 0;
  const size_t moved = pipe->fill(source.fd_.get(), wanted);
  if (moved == 0) return 0;
  source.readable_ = moved < available || source.short_read_is_inconclusive_;
  source.bulk_ = kSmallReadsInBulk;
  source.wake();

  const ssize_t result = pipe->pour(fd_.get(), moved);
  note_sent(result, moved);
  // The pipe is the whole thread's, so what the kernel did not take moves to our own queue.
  if (const size_t left = moved - static_cast<size_t>(std::max<ssize_t>(result, 0))) {
    pipe->take(queued_.extend(left), left);
    if (broken_) queued_.clear();
  }
  return moved;
}

bool Socket::ended_before(uint32_t position) const {
  return (input_ == Input::ended || input_ == Input::truncated) && unacknowledged() >= bytes_sent_ - position;
}

void Socket::list_backlog(std::vector<Backlog>& into) {
  const size_t bytes = held_.footprint() + (congested() ? queued_.footprint() : 0);
  if (bytes == 0 || broken_) return;
  into.push_back({bytes, peer_address(), [this] {
                    fail(kErrorDropped);
                    held_.clear();
                    input_ = Input::failed;
                    readable_ = false;
                    if (fd_) tcp::reset_on_close(fd_.get());
                  }});
}

unsigned Socket::count_against(const Address& client) {
  tally_ = tally_of(client);
  return ++client_tally(tally_);
}

void Socket::limit_unsent(int bytes) {
  tcp::limit_unsent(fd_.get(), bytes);
  if (tcp::unsent(fd_.get()) < static_cast<size_t>(bytes)) return request_writable();
  writable_ = false;
  watch();  // polls the socket again, which arms the kernel's wake-up
}

void Socket::close() {
  if (fd_) {
    count_sockets(-1);
    if (client_) Loop::current().clients().fetch_sub(1, std::memory_order_relaxed);
    Loop::current().unwatch_and_close(fd_);
  }
  if (tally_ != 0) --client_tally(std::exchange(tally_, 0));
  handler_ = nullptr;
  readable_ = false;
  broken_ = true;
}

void Socket::reset() {
  if (fd_) tcp::reset_on_close(fd_.get());
  close();
}

}  // namespace fairlead::net
