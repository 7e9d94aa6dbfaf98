#pragma once

#include <boost/intrusive/list.hpp>

namespace fairlead::net {

// Lets an object be on the list named by Tag without an allocation. It leaves the list when it is destroyed.
template <typename Tag>
using Link = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                              boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <typename T, typename Tag = T>
using List =
    boost::intrusive::list<T, boost::intrusive::base_hook<Link<Tag>>, boost::intrusive::constant_time_size<false>>;

}  // namespace fairlead::net
